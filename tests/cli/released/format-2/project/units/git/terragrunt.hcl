terraform {
  source = "git::https://github.com/acme/net.git?ref=v1.0.0"
}
