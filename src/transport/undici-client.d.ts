// undici has types only for its index, which also loads its fetch, WebSocket, cache and mocks.
declare module 'undici/lib/dispatcher/client.js' {
  export { Client as default } from 'undici';
}
