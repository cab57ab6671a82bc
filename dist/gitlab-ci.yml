# Jobs that `extends: .iacup` get the repository's pinned tools and providers on PATH.
# Set IACUP_RELEASE_URL, and IACUP_VERSION to hold iacup itself still. The job's image needs sh, tar and curl.
.iacup:
  variables:
    # GitLab caches only what is inside the project's folder. Add /.iacup-home to .gitignore.
    IACUP_HOME: $CI_PROJECT_DIR/.iacup-home
    IACUP_LOCKED: "true"
    IACUP_PROVIDER_STORE: "true"
  cache:
    key:
      prefix: iacup-$CI_RUNNER_EXECUTABLE_ARCH
      files:
        - iacup.lock
    paths:
      - .iacup-home/tools
      - .iacup-home/providers
      - .iacup-home/receipts
  before_script:
    - curl -fsSL "$IACUP_RELEASE_URL/latest/download/install.sh" | sh -s -- --no-modify-path
    - export PATH="$IACUP_HOME/bin:$PATH"
    - iacup install --recursive

iacup-lock:
  extends: .iacup
  script:
    - iacup lock --recursive --check
