# Every other test uses a vendor on loopback. This notices when a real one changes its layout or its key.
name: live vendors

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  CHECKPOINT_DISABLE: 1

jobs:
  install:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --locked --bins && target/debug/iacup setup
      - name: The newest release of each tool, and an old one
        run: |
          iacup install terraform@latest tofu@latest terragrunt@latest kustomize@latest terraform@1.5.7
          terraform +latest version
          terraform +1.5.7 version | grep 'Terraform v1.5.7'
          tofu +latest version
          terragrunt +latest --version
          kustomize +latest version
      - name: The newest release of each companion tool, and a ruleset
        run: |
          for tool in conftest helm kubectl packer sops terraform-docs tflint trivy; do
            iacup install "$tool@latest"
          done
          iacup install sops@3.12.2 tflint@0.43.0 kubectl@1.26.0
          mkdir "$RUNNER_TEMP/tflint" && cd "$RUNNER_TEMP/tflint"
          iacup pin tflint@latest
          printf '%s\n' 'plugin "aws" {' 'enabled = true' 'version = "0.48.0"' \
            'source = "github.com/terraform-linters/tflint-ruleset-aws"' '}' > .tflint.hcl
          tflint --version | grep 'ruleset.aws'
      - name: A provider from each registry
        run: |
          for tool in terraform tofu; do
            mkdir "$RUNNER_TEMP/$tool" && cd "$RUNNER_TEMP/$tool"
            echo 'resource "random_pet" "it" {}' > main.tf
            iacup pin "$tool@latest"
            "$tool" init
            iacup lock --platform linux_amd64 --platform linux_arm64 --platform darwin_arm64 --platform windows_amd64
            "$tool" apply -auto-approve
          done
      - run: iacup verify
