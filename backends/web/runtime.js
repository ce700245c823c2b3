// Runs models in ONNX Runtime Web's WebAssembly build, on one thread.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

ort.env.logLevel = "fatal";
ort.env.wasm.numThreads = 1;

export const version = ort.env.versions.web;

// The newest that the release in package.json reads.
export const NEWEST_OPSET = 26;
export const NEWEST_IR_VERSION = 13;

export const PASSES =
  readFileSync(new URL("../ort/passes.txt", import.meta.url), "utf8").match(/^\w+/gm);

// By DType. The JavaScript API has no bfloat16.
export const TYPES = {
  D_TYPE_FLOAT16: ["float16", Uint16Array],
  D_TYPE_FLOAT32: ["float32", Float32Array],
  D_TYPE_FLOAT64: ["float64", Float64Array],
  D_TYPE_INT8: ["int8", Int8Array],
  D_TYPE_INT16: ["int16", Int16Array],
  D_TYPE_INT32: ["int32", Int32Array],
  D_TYPE_INT64: ["int64", BigInt64Array],
  D_TYPE_UINT8: ["uint8", Uint8Array],
  D_TYPE_UINT16: ["uint16", Uint16Array],
  D_TYPE_UINT32: ["uint32", Uint32Array],
  D_TYPE_UINT64: ["uint64", BigUint64Array],
  D_TYPE_BOOL: ["bool", Uint8Array],
};

const LEVELS = {
  OPTIMIZATION_NONE: "disabled",
  OPTIMIZATION_BASIC: "basic",
  OPTIMIZATION_EXTENDED: "extended",
};

// The runtime admits most of its gaps under the code of any other failure. 9 is NOT_IMPLEMENTED.
const ADMISSIONS = [
  /ERROR_CODE: 9,/,
  /\b(unsupported|unimplemented)\b/i,
  /(\bnot|n't) (\w+ ){0,2}(support|supports|supported|implemented)\b/i,
  /\bonly\b.{0,120}\bsupport(s|ed)?\b|\bsupport(s|ed|ing)?\b.{0,60}\bonly\b/i,
  /have an implementation|is not a registered function\/op|No Op registered for/,
  // For want of a kernel it has expanded the operator's function body, which lacks the type.
  /Type Error: Type '[^']*' of input parameter .* is invalid/,
];

// What the JavaScript API puts before the runtime's own words, which make a finding's title.
const PREAMBLE = /^.*?ERROR_CODE: \d+, ERROR_MESSAGE: (?=\S)/;
const SOURCE_FOLDER = /\/[^\s:]*\/([\w.-]+\.(?:cc|cpp|h|hpp):\d+)/g;

function toRuntime({ dtype, dims, data }) {
  if (!TYPES[dtype]) throw new Error(`unsupported input type ${dtype}`);
  const [type, Elements] = TYPES[dtype];
  // A copy, since the bytes of a message are not aligned.
  return new ort.Tensor(type, new Elements(new Uint8Array(data).buffer), dims);
}

function fromRuntime({ type, dims, data }) {
  const dtype = Object.keys(TYPES).find((key) => TYPES[key][0] === type);
  if (!dtype) throw new Error(`unsupported output type ${type}`);
  return { dtype, dims, data: Buffer.from(data.buffer, data.byteOffset, data.byteLength) };
}

/** Whether WebAssembly was left half-way: by a trap, an abort or a C++ exception. */
const isFatal = (error) => error instanceof WebAssembly.RuntimeError || !(error instanceof Error);

/** The CaseResult of an error. Throws it again if it is fatal. */
function failure(error) {
  if (isFatal(error)) throw error;
  const message = error.message.replace(SOURCE_FOLDER, "$1").trim();
  const lacking = ADMISSIONS.some((words) => words.test(message));
  const kind = lacking ? "KIND_UNSUPPORTED" : "KIND_REJECTED";
  return { kind, message: message.replace(PREAMBLE, "") };
}

async function runFeed(session, { inputs }) {
  const feeds = Object.fromEntries(inputs.map((input) => [input.name, toRuntime(input)]));
  const values = await session.run(feeds, { logSeverityLevel: 4 });
  const outputs = session.outputNames.map((name) => fromRuntime(values[name]));
  return { kind: "KIND_OUTPUTS", outputs };
}

async function runOnce(modelCase, graphOptimizationLevel, disabledPasses = []) {
  const { model, earlierFeeds = [], reuseMemory = false } = modelCase;
  let session;
  try {
    session = await ort.InferenceSession.create(model, {
      graphOptimizationLevel,
      enableCpuMemArena: reuseMemory,
      enableMemPattern: reuseMemory,
      logSeverityLevel: 4,
      extra: { optimization: { disable_specified_optimizers: disabledPasses.join(";") } },
    });
  } catch (error) {
    return failure(error);
  }
  const earlierResults = [];
  for (const feed of earlierFeeds) earlierResults.push(await runFeed(session, feed).catch(failure));
  const result = await runFeed(session, modelCase).catch(failure);
  await session.release();
  return { ...result, earlierResults };
}

/** The CaseResult of a ModelCase. If this throws, the module is of no more use. */
export async function run(modelCase, { optimization, disabledPasses }) {
  const level = LEVELS[optimization] ?? "all";
  const result = await runOnce(modelCase, level, disabledPasses);
  // If the model runs as written, what is missing is something that the optimiser put in.
  const feeds = [...modelCase.earlierFeeds, modelCase];
  for (const [i, { inputs }] of feeds.entries()) {
    const one = i === feeds.length - 1 ? result : result.earlierResults?.[i];
    if (one?.kind !== "KIND_UNSUPPORTED" || level === "disabled") continue;
    const plain = await runOnce({ model: modelCase.model, inputs }, "disabled");
    if (plain.kind === "KIND_OUTPUTS") one.kind = "KIND_REJECTED";
  }
  return result;
}

/** Compiles the module and registers its operators, which would count against the first case. */
export async function start() {
  // y = Neg(x) in float32, at opset 13.
  const model = Buffer.from("CAc6IwoLCgF4EgF5IgNOZWdaCQoBeBIECgIIAWIJCgF5EgQKAggBQgIQDQ==", "base64");
  const inputs = [{ name: "x", dtype: "D_TYPE_FLOAT32", dims: [1], data: Buffer.alloc(4) }];
  const { kind, message } = await runOnce({ model, inputs }, "all");
  if (kind !== "KIND_OUTPUTS") throw new Error(message);
}
