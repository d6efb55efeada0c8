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

  await assert.rejects(client.chat.completions.create({ model, messages: said("fail") }), { status: 502 });
  await assert.rejects(client.responses.create({ model, input: "fail" }), { status: 502 });
  await assert.rejects(client.chat.completions.stream({ model, messages: said("fail") }).finalChatCompletion(), /rejected/);
  await assert.rejects(client.responses.stream({ model, input: "fail" }).finalResponse(), /rejected/);
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
