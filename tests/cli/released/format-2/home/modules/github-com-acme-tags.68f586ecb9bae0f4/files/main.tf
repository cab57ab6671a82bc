module "label" {
  source  = "acme/label/null"
  version = "1.0.0"
}
