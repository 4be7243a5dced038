appId: org.andante.monitor
productName: Andante
icon: electron/icon.png
artifactName: ${name}-${version}-${os}-${arch}.${ext}
directories:
  output: release
publish: null
npmRebuild: false
# macOS names the language one way, and the others the other.
electronLanguages: [en, en-US]
files:
  - dist/**
  - LICENSE
  - "!dist/{types,cli.js,commands.js,index.js,.source-digest}"
  # SQLite needs only its binaries.
  - "!node_modules/{@photostructure/sqlite/src,node-addon-api}{,/**}"
  # These serve only the command line.
  - "!node_modules/{commander,prom-client,@opentelemetry,tdigest,bintrees}{,/**}"
  - "!**/node_modules/**/*.{map,ts,cts,mts}"
  - "!**/node_modules/*/docs{,/**}"

electronFuses:
  runAsNode: false
  # Off, Electron would also hide NODE_EXTRA_CA_CERTS. A packaged app ignores the options that load code either way.
  enableNodeOptionsEnvironmentVariable: true
  enableNodeCliInspectArguments: false
  onlyLoadAppFromAsar: true
  # Electron checks this on macOS and Windows.
  enableEmbeddedAsarIntegrityValidation: true
  enableCookieEncryption: true
  grantFileProtocolExtraPrivileges: false
  # Setting fuses breaks Electron's own signature, and Apple silicon runs nothing without one.
  resetAdHocDarwinSignature: true

linux:
  target:
    - { target: AppImage, arch: [x64, arm64] }
    - { target: deb, arch: [x64, arm64] }
    - { target: tar.gz, arch: [x64, arm64] }
  category: Network
  maintainer: The Andante maintainers
  synopsis: Crawl monitor and WARC archiver
  # The command line is "andante", and both may be installed.
  executableName: andante-monitor
  extraFiles: [{ from: electron/start-andante, to: start-andante }]
# The deb installs an AppArmor profile that allows user namespaces. The AppImage's menu entry would pass --no-sandbox.
appImage:
  executableArgs: []

# Signed when CSC_LINK is set, and notarised when the APPLE_ variables are too.
mac:
  target:
    - { target: dmg, arch: [x64, arm64] }
    - { target: zip, arch: [x64, arm64] }
  category: public.app-category.developer-tools

# Signed when WIN_CSC_LINK is set.
win:
  target:
    - { target: nsis, arch: [x64, arm64] }
    - { target: zip, arch: [x64, arm64] }
nsis:
  oneClick: false
  allowToChangeInstallationDirectory: true
