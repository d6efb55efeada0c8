// Usage: node client.cjs FOLDER_OF_OPENAI BASE_URL
const assert = require("node:assert/strict");
const { OpenAI } = require(process.argv[2]);

const client = new OpenAI({ baseURL: process.argv[3], apiKey: "unused" });
const model = "openclaw";
const said = (content) => [{ role: "user", content }];

async function main() {
  assert.equal((await client.models.list()).data[0].id, model);
  assert.equal((await client.models.retrieve("openclaw/main")).id, "openclaw/main");

  const plain = await client.chat.completions.create({ model, messages: said("hi") });
  assert.equal(plain.choices[0].message.content, "pong");
  const streamed = await client.chat.completions
    .stream({ model, messages: [...said("hi"), plain.choices[0].message, ...said("again")], stream_options: { include_usage: true } })
    .finalChatCompletion();
  assert.equal(streamed.choices[0].message.content, "pong pong pong");
  assert.equal(streamed.usage.completion_tokens, 11);

  const first = await client.responses.create({ model, input: "hi" });
  assert.equal(first.output_text, "pong");
  let deltas = "";
  const second = await client.responses
    .stream({ model, input: "again", previous_response_id: first.id })
    .on("response.output_text.delta", (e) => (deltas += e.delta))
    .finalResponse();
  assert.equal(deltas, "pong pong pong");
  assert.equal(second.output[0].content[0].text, deltas);

  const parameters = { type: "object", properties: { which: { type: "string" } } };
  const door = { name: "door", description: "A door's state", parameters, parse: JSON.parse, function: ({ which }) => which + " ajar" };
  const run = { model, messages: said("doors"), tools: [{ type: "function", function: door }] };
  for (const stream of [false, true]) {
    assert.equal(await client.chat.completions.runTools({ ...run, stream }).finalContent(), "front ajar,back ajar");
  }
  const tools = [{ type: "function", name: "door", parameters }];
  const outputs = (r) => r.output.map((c) => ({ type: "function_call_output", call_id: c.call_id, output: JSON.parse(c.arguments).which }));
  const asked = await client.responses.create({ model, tools, input: "doors" });
  const told = await client.responses.stream({ model, tools, input: outputs(asked), previous_response_id: asked.id }).finalResponse();
  assert.equal(told.output[0].content[0].text, "front,back");
  const again = await client.responses.stream({ model, tools, input: "doors" }).finalResponse();
  const stateless = await client.responses.create({ model, tools, input: [...said("doors"), ...again.output, ...outputs(again)] });
  assert.equal(stateless.output_text, "front,back");

  await assert.rejects(client.chat.completions.create({ model, messages: said("fail") }), { status: 502 });
  await assert.rejects(client.responses.create({ model, input: "fail" }), { status: 502 });
  await assert.rejects(client.chat.completions.stream({ model, messages: said("fail") }).finalChatCompletion(), /rejected/);
  await assert.rejects(client.responses.stream({ model, input: "fail" }).finalResponse(), /rejected/);
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
