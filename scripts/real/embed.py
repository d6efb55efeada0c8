"""Prints, as JSON, the token ids and vectors that sentence-transformers gives with the model in a folder."""
import json
import random
import sys

from sentence_transformers import SentenceTransformer

TEXTS = [
    "",
    "When does my passport expire?",
    "The car is on level 3, bay 14-B; it's $4.50/hour (don't forget!).",
    "## Décisions\r\n- Crème brûlée à İstanbul, Straße, ΟΔΟΣ\n\tnaïve cafe\u0301",
    "周三下午三点看牙医，别忘了带医保卡。",
    "我的 iPhone 15 密碼在保險箱裡",
    "ｆｕｌｌ　ｗｉｄｔｈ ﬁ ① ㍿ ½ ™ … ｶﾞｷﾞ",
    "来週の火曜日に東京へ行きます。 다음 주에 서울에 갑니다",
    "Встреча перенесена на пятницу. موعد الطبيب غدًا. कल बैठक है। พรุ่งนี้มีประชุม",
    "👨‍👩‍👧 🎉🎉 zero\u200bwidth soft\u00adhyphen no\u00a0break \x00\x07 \ufffd \ue000 𠀀𠀁 a▁b",
    "func main() { fmt.Println(`a_b` + x[0]) } // https://example.com/a?b=c#d",
    "x" * 101 + " " + "y" * 100,
    "We talked about the garden, and which roses to plant in spring. " * 40,
    "这是一个很长的句子没有任何空格" * 40,
]
# Latin, combining marks, Greek, Cyrillic, Hangul, punctuation, kana, Han, full-width forms and emoji.
RANGES = [(0, 0x7F), (0x20, 0x7E), (0x80, 0x24F), (0x300, 0x34E), (0x391, 0x3A1), (0x400, 0x486), (0xAC00, 0xD7A3),
          (0x2000, 0x2064), (0x3041, 0x3096), (0x4E00, 0x9FA5), (0xFF01, 0xFF9F), (0x1F600, 0x1F64F)]

model = SentenceTransformer(sys.argv[1], device="cpu")
rng = random.Random(1)


def ids(text):
    return model.tokenizer(text, truncation=True, max_length=model.max_seq_length)["input_ids"]


def noise():
    ranges = rng.sample(RANGES, 3) + [(0x20, 0x20), (0x61, 0x7A)]
    return "".join(chr(rng.randint(*rng.choice(ranges))) for _ in range(rng.randint(1, 40)))


cases = [{"text": t, "ids": ids(t), "vector": model.encode(t, normalize_embeddings=True).tolist()} for t in TEXTS]
cases += [{"text": t, "ids": ids(t)} for t in (noise() for _ in range(3000))]
json.dump(cases, sys.stdout)
