const PATHS = {
  anchor: 'M12 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5V21M8 11h8M4 14a8 7 0 0 0 16 0',
  check: 'm5 12.5 4.5 4.5L19 7.5',
  clock: 'M12 7.5V12l3 2M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18',
  file: 'M14 3H6v18h12V7zm0 0v4h4',
  info: 'M12 11v5m0-8v.01M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18',
  list: 'M5 7h14M5 12h14M5 17h9',
  pause: 'M9 5v14M15 5v14',
  warning: 'M12 10v4m0 3v.01M12 3.5 2.5 20h19z',
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
