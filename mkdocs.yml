# The manual's site. `zensical serve` shows it, and `zensical build --strict` writes it to site/.
site_name: permem-gen
site_description: Generate benchmarks for personalised assistant memory, and score gates and memory systems on them.
use_directory_urls: false  # so that its pages also open from disk
extra_css: [site.css]

theme:
  font: false  # web fonts would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: lucide/sun, name: Switch to the dark theme }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: lucide/moon, name: Switch to the light theme }

# Only what a repository's own viewer shows too.
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Start:
      - Home: README.md
      - install.md
      - tutorial.md
      - What it measures: benchmark.md
  - How to:
      - Generate for your own users: how-to/own-users.md
      - how-to/local-server.md
      - how-to/large-batch.md
      - how-to/memory-library.md
      - Use the selective memory: how-to/selective-memory.md
      - how-to/publish.md
  - Making data:
      - Generating: generating.md
      - personas.md
      - Auditing and rating: auditing.md
      - releases.md
  - Scoring:
      - Scoring: scoring.md
      - plugins.md
      - chat-logs.md
      - The report: report.md
      - The selective memory: selective.md
      - Other methods: methods.md
      - Fitted parts: fitted.md
      - Training: learning.md
  - Running jobs:
      - configuration.md
      - runs.md
      - scale.md
      - providers.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/api.md
      - reference/formats.md
      - Results: results.md
      - measurements.md
      - architecture.md
