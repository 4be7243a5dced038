appId: org.andante.monitor
productName: Andante
icon: electron/icon.png
directories:
  output: release
files:
  - dist/**
  - package.json
  # Electron has SQLite built in; this package is for Node 20.
  - "!node_modules/@photostructure/**"
npmRebuild: false
linux:
  target: dir
  category: Network
  executableName: andante
mac:
  target: dir
win:
  target: dir
