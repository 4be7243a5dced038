import { contextBridge, ipcRenderer, webUtils } from 'electron';
import { CHANNELS } from '../src/protocol/channels.ts';
import type { Bridge } from '../src/protocol/desktop.ts';

const bridge: Bridge = {
  engine: (request) => ipcRenderer.invoke(CHANNELS.engine, request),
  desktop: (request) => ipcRenderer.invoke(CHANNELS.desktop, request),
  pathOf: (file) => webUtils.getPathForFile(file),
  subscribe(listener) {
    ipcRenderer.on(CHANNELS.event, (_event, payload) => listener(payload));
  },
};

contextBridge.exposeInMainWorld('andante', bridge);
