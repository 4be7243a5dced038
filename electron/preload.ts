import { contextBridge, ipcRenderer, webUtils } from 'electron';
import type { Bridge, Reply } from '../src/protocol/desktop.ts';
import type { Channel } from './ipc.ts';

const awaited = new Map<string, (reply: Reply) => void>();

ipcRenderer.on('andante:reply' satisfies Channel, (_event, id: string, reply: Reply) => {
  awaited.get(id)?.(reply);
  awaited.delete(id);
});

function ask(channel: Channel, request: unknown): Promise<Reply> {
  // Random, since the reply to a request from before a reload may yet come.
  const id = crypto.randomUUID();
  return new Promise((resolve) => {
    ipcRenderer.send(channel, id, request);
    awaited.set(id, resolve);
  });
}

const bridge: Bridge = {
  engine: (request) => ask('andante:engine', request),
  desktop: (request) => ask('andante:desktop', request),
  pathOf: (file) => webUtils.getPathForFile(file),
  subscribe(listener) {
    ipcRenderer.on('andante:event' satisfies Channel, (_event, payload) => listener(payload));
  },
};

contextBridge.exposeInMainWorld('andante', bridge);
