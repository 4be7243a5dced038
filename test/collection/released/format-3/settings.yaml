version: 1
seeds:
  - http://site.localhost:8641/
preset: own-site
render: always
maxScrolls: 5
