# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "registry.terraform.io/hashicorp/aws" {
  version = "3.74.0"
  hashes = [
    "h1:XD456sjLCD/R/2gz0tHvRKLUDu5sVhrekvyUsG246cc=",
    "h1:dt8Rd+xEQ1baxCaET2Rn7ShexBfIaQqjQFHtOFjzBHI=",
    "zh:1f323b994438d8da4f4ab47b91473293447b36250ed9b8fe6168b081bd4ea683",
    "zh:2430f1a2ad2982d0067885488a4c89e21ad1d7c83b115ba8f1b20acc88dfaea8",
    "zh:f10330d891ad7eeb9d01a53bf4e3d9ed05f009aa41e83564e035793bd6782467",
  ]
}
