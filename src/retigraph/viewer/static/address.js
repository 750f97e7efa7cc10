// The URL fragment, which holds the screen and its parameters so that Back and reload restore them.

export const encodeParameters = (parameters) =>
  String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));

export const decodeParameters = (text) => Object.fromEntries(new URLSearchParams(text));

export const buildLink = (screen, parameters = {}) => `#${encodeParameters({ screen, ...parameters })}`;
