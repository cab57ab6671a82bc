module "bucket" {
  source = "https://files.example.test/bucket.zip"
}
module "queue" {
  source = "https://files.example.test/queue.zip?edition=2"
}
