terraform {
  required_version = ">= 1.3, < 2"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 3.0" }
  }
}
module "subnets" {
  source = "../subnets"
}
