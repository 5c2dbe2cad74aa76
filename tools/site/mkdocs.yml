site_name: opdock
docs_dir: ../../docs
site_dir: ../../build/site
use_directory_urls: false
strict: true
validation: {anchors: warn, omitted_files: warn}
hooks: [pages.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences: [{name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format ""}]
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../python]
          options: {show_if_no_docstring: true, show_root_heading: true, show_source: false, merge_init_into_class: true,
                    filters: ["!^_"]}

nav:
  - Start: [index.md, installing.md]
  - In a framework: [python.md, jax.md, recipes.md, migrating.md, deploying.md]
  - Training a model: [training.md, data-files.md, models.md]
  - Running plugins: [pipelines.md, serving.md, hot-loading.md, gpu.md, embedding.md, c-api.md]
  - Writing plugins: [plugins.md, abi.md]
  - Reference: [operators.md, semantics.md, python-reference.md, c-reference.md, performance.md, compatibility.md]
  - Working on opdock: [contributing.md, architecture.md]
not_in_nav: /source/
