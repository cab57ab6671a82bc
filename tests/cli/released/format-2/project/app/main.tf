terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 3.74" }
  }
}
module "vpc" {
  source  = "acme/vpc/aws//modules/vpc"
  version = "~> 1.0"
}
module "label" {
  source = "acme/label/null"
}
module "storage" {
  source = "../modules/storage"
}
