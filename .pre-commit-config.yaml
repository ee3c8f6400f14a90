# These use the tools of the active virtual environment: pip install -e ".[lint]"
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^entity_gym/
        pass_filenames: false
      - id: import-layers
        name: import layers
        entry: lint-imports
        language: system
        files: ^entity_gym/
        pass_filenames: false
