import type { Setting } from './site.ts';

/** Whatever the application's own settings say, PHP can then open no web connection and send no mail. */
const OFFLINE = [
  '-dallow_url_fopen=0',
  '-ddisable_functions=curl_exec,curl_multi_exec,fsockopen,pfsockopen,stream_socket_client,mail,gethostbyaddr',
];

export const runPhp = ({ home }: Setting, ...args: string[]): Promise<string> => home.run('php', ...OFFLINE, ...args);

/** PHP's own web server, with its sessions in the installation's `sessions` folder. */
export async function servePhp({ home, port }: Setting, root: string, router?: string): Promise<void> {
  await home.run('mkdir', 'sessions');
  const options = [...OFFLINE, `-dsession.save_path=${home.path('sessions')}`, '-q', '-t', root];
  await home.serve(port, 'php', ...options, '-S', `127.0.0.1:${port}`, ...(router ? [router] : []));
}
