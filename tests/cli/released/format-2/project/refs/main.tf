module "by_tag" {
  source = "git::https://github.com/acme/net.git?ref=v1.0.0"
}
module "by_branch" {
  source = "git::https://github.com/acme/net.git?ref=main"
}
module "by_commit" {
  source = "git::https://github.com/acme/net.git?ref=60e4d1f533abb90c1f24fb9ff4b9c5502bdd63f2"
}
module "by_default_branch" {
  source = "github.com/acme/tags"
}
