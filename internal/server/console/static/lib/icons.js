// Line drawings on a grid of 24.

const paths = {
  gate: 'M4 21V11a8 8 0 0 1 16 0v10zM9.3 3.5V21M14.7 3.5V21M4 10.5h16M4 15.7h16',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  sessions: 'M3 5h18v14H3zM7 10l3 2.5L7 15M13 15h4',
  activity: 'M3 12h4l3-7 4 14 3-7h4',
  credentials: 'M11 13a4.5 4.5 0 1 0 0 .1zM10 10l9-7M16 5.5l2.5 3M13.5 7.5l1.7 2',
  services: 'M4 4h16v6H4zM4 14h16v6H4zM8 7h.1M8 17h.1',
  shifts: 'M4 8h15l-4-4M20 16H5l4 4',
  incidents: 'M12 4l9.5 16h-19zM12 10v4M12 17h.1',
  people:
    'M9 11a3.5 3.5 0 1 0-.1 0zM2.5 20a6.5 6 0 0 1 13 0M16 4.3a3.5 3.5 0 0 1 0 6.4M18.5 15a6 6 0 0 1 3 5',
  devices: 'M5 5h14v11H5zM2 19.5h20',
  settings: 'M4 7h8M16 7h4M4 17h4M12 17h8M14 9a2 2 0 1 0-.1 0zM10 19a2 2 0 1 0-.1 0z',
  lock: 'M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4',
  check: 'M5 12.5l4.5 4.5L19 7',
};

/** @typedef {keyof typeof paths} IconName */

/** An ornament, which screen readers skip. @param {IconName} name */
export function icon(name) {
  const space = 'http://www.w3.org/2000/svg';
  const svg = document.createElementNS(space, 'svg');
  svg.setAttribute('viewBox', '0 0 24 24');
  svg.setAttribute('class', 'icon');
  svg.setAttribute('aria-hidden', 'true');
  svg.appendChild(document.createElementNS(space, 'path')).setAttribute('d', paths[name]);
  return svg;
}
