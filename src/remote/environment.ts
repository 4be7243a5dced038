const SERVED_VARIABLE = /^(ANDANTE_(?!TOKEN$)|(https?|all|no)_proxy$)/i;

/** The variables that a served engine sees. A client can name any of them in a config, and have it sent to a site. */
export function servedEnvironment(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(environment).filter(([name]) => SERVED_VARIABLE.test(name)));
}
