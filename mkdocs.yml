site_name: anyview
site_description: Computer vision that keeps working when the camera moves.
strict: true
use_directory_urls: false  # so that the built site also opens from a disk

theme:
  name: material
  font: false  # the pages fetch nothing from elsewhere
  features: [navigation.tabs, navigation.footer, content.code.copy]

hooks: [scripts/manual/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              # Some calls document the keywords that they pass on as **options.
              warn_missing_types: false
              warn_unknown_params: false
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - anyview: index.md
      - install.md
      - inputs.md
      - results.md
      - conventions.md
  - Match:
      - guides/match.md
      - usage.md
      - verification.md
      - dense.md
      - pipelines.md
      - onnx.md
      - descriptors.md
      - method.md
      - benchmarks.md
  - Register:
      - guides/register.md
      - registration.md
      - joining.md
      - registration-benchmarks.md
  - Reconstruct:
      - guides/reconstruct.md
      - collections.md
      - maps.md
      - surfaces.md
      - collection-benchmarks.md
  - Recognise:
      - guides/recognise.md
      - actions.md
      - finding.md
      - people.md
      - view-layers.md
      - action-benchmarks.md
  - Reference:
      - reference/commands.md
      - reference/anyview.md
      - reference/anyview.action.md
      - reference/anyview.viewgraph.md
      - reference/anyview.nn.md
      - model-card.md
  - Project:
      - changelog.md
      - contributing.md
      - architecture.md
      - running-benchmarks.md
      - Licence: licence.md
