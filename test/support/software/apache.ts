import { chmodSync, mkdirSync } from 'node:fs';
import type { Setting } from './site.ts';

/** The program, its icons and the table of types, without the system service. */
export const APACHE_PACKAGES = ['apache2-bin', 'apache2-data', 'media-types'];
const MODULES = ['mpm_prefork', 'authz_core', 'alias', 'autoindex', 'cgi', 'dir', 'env', 'mime'];

/** Apache as one process, on the installation's `www` folder. */
export async function serveApache({ home, origin, port }: Setting, ...directives: string[]): Promise<void> {
  // Started by root, Apache becomes nobody.
  chmodSync(home.dir, 0o755);
  mkdirSync(home.path('www'), { recursive: true });
  const config = [
    ...MODULES.map((name) => `LoadModule ${name}_module /usr/lib/apache2/modules/mod_${name}.so`),
    `Listen 127.0.0.1:${port}`,
    `ServerName ${origin}`,
    'User #65534',
    'Group #65534',
    'PidFile apache.pid',
    'ErrorLog apache.log',
    'TypesConfig /etc/mime.types',
    'DocumentRoot www',
    ...directives,
  ];
  await home.serve(port, 'apache2', '-X', '-d', home.dir, '-f', home.write('apache.conf', config.join('\n')));
}
