project:
  type: website
  output-dir: _docs

format:
  html:
    css: styles.css
    toc: true
    code-overflow: wrap
    grid:
      body-width: 950px

website:
  title: lmmkit
  page-navigation: true
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    # A pattern lists its chapters in the order of their file names.
    contents:
      - text: Contents
        href: index.ipynb
      - section: Start here
        contents: 0_start/*.ipynb
      - section: "1 · Foundations"
        contents: 1_foundations/*.ipynb
      - section: "2 · Mixed models"
        contents: 2_mixed_models/*.ipynb
      - section: "3 · The lasso"
        contents: 3_lasso/*.ipynb
      - section: "4 · Motif activity"
        contents: 4_motif_activity/*.ipynb
      - section: "5 · Case studies"
        contents: 5_case_studies/*.ipynb
      - section: "6 · Interfaces"
        contents: 6_interfaces/*.ipynb
      - section: "7 · Common tools"
        contents: 7_common/*.ipynb
      - section: Guide
        contents: 8_guide/*
