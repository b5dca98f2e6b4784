// These stand in for `pkg/` until scripts/build-web has made it, with its own types.
declare module "*/pkg/backray_web.js";
declare module "*/pkg/checks.js";
