import { contextBridge, ipcRenderer, webUtils } from 'electron';
import type { Bridge } from '../src/protocol/desktop.ts';
import type { Channel } from './ipc.ts';

const bridge: Bridge = {
  engine: (request) => ipcRenderer.invoke('andante:engine' satisfies Channel, request),
  desktop: (request) => ipcRenderer.invoke('andante:desktop' satisfies Channel, request),
  pathOf: (file) => webUtils.getPathForFile(file),
  subscribe(listener) {
    ipcRenderer.on('andante:event' satisfies Channel, (_event, payload) => listener(payload));
  },
};

contextBridge.exposeInMainWorld('andante', bridge);
