module "tags" {
  source = "git::https://github.com/acme/tags.git?ref=v2.0.0"
}
