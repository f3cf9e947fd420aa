// Makes a Node server listen on the loopback socket that `remote.py` has bound, not on every interface.

const { Server } = require("node:net");

const { listen } = Server.prototype;
Server.prototype.listen = function (_port, ready) {
  return listen.call(this, { fd: Number(process.env.SOCKET_FD) }, ready);
};
