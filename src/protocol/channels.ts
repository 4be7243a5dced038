export const CHANNELS = { engine: 'andante:engine', desktop: 'andante:desktop', event: 'andante:event' };
