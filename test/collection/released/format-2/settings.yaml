version: 1
seeds:
  - http://site.localhost:8641/
preset: own-site
maxRate: 1
obeyNofollow: true
families:
  site.localhost:8641/drafts/*: hold
