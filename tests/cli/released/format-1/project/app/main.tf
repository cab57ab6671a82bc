terraform {
  required_version = ">= 1.5"
}
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 3.74" }
  }
}
