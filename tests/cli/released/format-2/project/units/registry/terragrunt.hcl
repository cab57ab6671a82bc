terraform {
  source = "tfr:///acme/vpc/aws//modules/vpc?version=1.1.0"
}
generate "versions" {
  path      = "versions_override.tf"
  if_exists = "overwrite"
  contents  = <<-HCL
    terraform {
      required_providers {
        aws = { source = "hashicorp/aws", version = "< 4.0" }
      }
    }
  HCL
}
