import type { Command } from 'commander';

/** The flags by which the reading commands narrow a collection to a `Vantage`. */
export function withVantageFlags(command: Command): Command {
  return command
    .option('--exit <label>', 'only captures made through this exit')
    .option('--country <code>', 'only captures made through an exit in this country');
}
