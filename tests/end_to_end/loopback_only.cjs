// Preloaded into OpenClaw, which looks for its plugin feed at start-up: only loopback is reached.
const dns = require("node:dns");
const net = require("node:net");

const isLoopback = (host) => /^(localhost|127\.[\d.]+|::1|::ffff:127\.[\d.]+)$/.test(host);
const refusal = (host) => Object.assign(new Error(`blocked: ${host}`), { code: "ENOTFOUND" });

const { lookup } = dns;
dns.lookup = (host, ...rest) =>
  isLoopback(host) || net.isIP(host)
    ? lookup(host, ...rest)
    : process.nextTick(rest.at(-1), refusal(host));

const { lookup: lookupAsync } = dns.promises;
dns.promises.lookup = (host, ...rest) =>
  isLoopback(host) || net.isIP(host) ? lookupAsync(host, ...rest) : Promise.reject(refusal(host));

const { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (...args) {
  const [target, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof second === "string" ? second : target?.host;
  if (!host || target?.path || isLoopback(host)) return connect.apply(this, args);
  process.nextTick(() => this.destroy(refusal(host)));
  return this;
};

require("node:module").syncBuiltinESMExports();
