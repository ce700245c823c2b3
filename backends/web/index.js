// ONNX Runtime Web behind the service `Backend`: `node backends/web`.
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import * as runtime from "./runtime.js";

const { Backend } = grpc.loadPackageDefinition(
  loadSync("opdiff/v1/backend.proto", {
    includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))],
    longs: Number,
    enums: String,
    defaults: true,
  }),
).opdiff.v1;

function stop(status, message) {
  console.error(message);
  process.exit(status);
}

function describe(_, answer) {
  answer(null, {
    name: "ort-web",
    version: runtime.version,
    newestOpset: runtime.NEWEST_OPSET,
    newestIrVersion: runtime.NEWEST_IR_VERSION,
    operators: [{ domain: "com.microsoft", name: "FusedConv", dtypes: ["D_TYPE_FLOAT32"] }],
    passes: runtime.PASSES,
    dtypes: Object.keys(runtime.TYPES),
    acceptsUntypedOutputs: true,
    sessions: { symbolicDims: true, feeds: true, reuseMemory: true },
  });
}

async function run({ request }, answer) {
  const results = [];
  try {
    for (const one of request.cases) results.push(await runtime.run(one, request));
  } catch (error) {
    // Later cases would meet a broken heap. The supervisor finds this one in a fresh process.
    stop(1, error instanceof Error ? `WebAssembly ${error}` : "uncaught C++ exception");
  }
  answer(null, { results });
}

const address = process.env.OPDIFF_LISTEN;
if (!address) {
  stop(2, "This is a backend that opdiff starts. To serve it yourself, set OPDIFF_LISTEN to an " +
    "address such as localhost:50051.");
}
const LOCAL = /^(unix:|(localhost|127(\.\d+){3}|\[::1\]):\d+$)/i;
if (!LOCAL.test(address) && process.env.OPDIFF_LISTEN_INSECURE !== "1") {
  stop(2, `${address} is beyond loopback, and this backend has no TLS or token. Put a proxy with ` +
    "both in front of it, or else set OPDIFF_LISTEN_INSECURE=1.");
}
await runtime.start();
const server = new grpc.Server({ "grpc.max_receive_message_length": -1 });
server.addService(Backend.service, { describe, run });
server.bindAsync(address, grpc.ServerCredentials.createInsecure(), (error) => {
  if (error) stop(1, `cannot listen at ${address}: ${error.message}`);
});
