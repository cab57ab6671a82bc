# For a repository's .pre-commit-config.yaml. It runs the iacup that is on PATH, and needs no network.
repos:
  - repo: local
    hooks:
      - id: iacup-lock
        name: the locks match the pins
        entry: iacup lock --recursive --check --offline
        language: system
        pass_filenames: false
        files: '(^|/)(iacup\.(toml|lock)|\.[a-z]+-version|\.t[fg]switchrc|\.tool-versions|\.?mise[^/]*\.toml|[^/]+\.(tf|tofu|hcl)(\.json)?)$'
