version: 1
seeds:
  - http://site.localhost:8641/
preset: own-site
maxRate: 50
exclude:
  - /private
targets:
  site.localhost:
    dailyBudget: 20000
    rules:
      - { type: require-selector, value: h1 }
