plugin "cloud" {
  enabled     = true
  source      = "github.com/acme/tflint-ruleset-cloud"
  version     = "1.0.0"
  signing_key = <<KEY
-----BEGIN PGP PUBLIC KEY BLOCK-----

xjMEZhJLrRYJKwYBBAHaRw8BAQdAYt63emrm/ucc1ptk2DcyXsa2Oa+HVnjjr9Bo
qeLBIGXNDmlhY3VwIHRlc3Qga2V5woYEExYIAC4FAms4p60WIQSvnxhIzTtYrjL3
cJkCbMSrwljqawIbAQIeAQELARUBFgEnAhkBAAoJEAJsxKvCWOprJ/sBANZRjQ1A
UQdrATZWk7oBGP6299lbDEsd/Y5tAV/f+3CyAP0e/jGxb5hj7S3vZTkbEEJLDcCv
1z9aAmRx6yiheRQTCM4zBGYSS60WCSsGAQQB2kcPAQEHQB/dmFwUVAbDY4S3T8Jp
UMYmdBhKM7tz7qv9SLJKC4dGwsAvBBgWCACXBQJrOKetAhsCFiEEr58YSM07WK4y
93CZAmzEq8JY6mt2IAQZFggAHQUCazinrRYhBOHF4tyOP9DRAI7wcToE0RpqzIgL
AAoJEDoE0RpqzIgLYiIA/0oOAeDvO9pPs3DvbqWwfthAF1ytM3rqa28+whVe+HPn
AQDBSeMA5H4hlAkewfKYqc0LmcOo8qAQjODb91UZCmRRCAAKCRACbMSrwljqa7bX
AQCwxnWydQvrnp7qlE9vAIuwGypDcbm9c8rwGTnr83b5/wD/RkkTBrizEnwycP7B
R/tn4gT/0F25h+P5dJjNy81DiwQ=
=dK6U
-----END PGP PUBLIC KEY BLOCK-----

KEY
}
