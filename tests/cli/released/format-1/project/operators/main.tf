terraform {
  required_version = "< 1.9, != 1.5.6, ~> 1.5.0, <= 1.8.0, > 1.0, >= 1.2"
}
