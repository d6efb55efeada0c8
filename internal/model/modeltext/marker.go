package modeltext

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"chela/internal/base/texts"
)

// marker is what a piece of markup does.
type marker int

const (
	notMarker      marker = iota
	token                 // a control token that means nothing to a reader, and is dropped
	endOfTurn             // a token after which the model should have stopped
	otherSpeaker          // the header of a turn that is not the model's
	startReasoning        // what follows is reasoning
	endReasoning          // what follows is the answer
	startCall             // a tool call in tags may follow
	startBareCall         // JSON or Python follows that may be a tool call
)

// readMarker reads the marker at the cursor, and reports whether the text only mentions it instead of using it.
func (s *Splitter) readMarker(c *texts.Cursor) (m marker, mentioned bool) {
	if m := s.callStart(c); m != notMarker {
		return m, false
	}
	c.At = 0
	if m := s.bareHarmony(c); m != notMarker {
		return m, false
	}
	c.At = 0
	t, ok := readTag(c)
	if !ok {
		return notMarker, false
	}
	switch m = s.markerFor(t, c); {
	case m == notMarker, s.inReasoning && m != startReasoning:
		return m, false
	case s.inReasoning:
		mentioned = !s.trim
	case m == endOfTurn && c.Peek() < 0 && !s.pos.NeedsObject() && !s.pos.AfterListMarker():
	case s.pos.InCode(), s.lineHasMention:
		mentioned = true
	case m == startReasoning:
		mentioned = s.isMentionOfOpening(c)
	default:
		mentioned = s.isMention(c)
	}
	if mentioned && (s.inReasoning || s.pos.InCode()) {
		return notMarker, false
	}
	return m, mentioned
}

// markerFor returns the marker that a tag stands for. It also consumes the words that belong to the tag, such as
// the role after <|im_start|>.
func (s *Splitter) markerFor(t tag, c *texts.Cursor) marker {
	reasoning := startReasoning
	if t.closing {
		reasoning = endReasoning
	}
	switch {
	case t.isReasoning(), t.name == "reasoning" && s.Harmony:
		if s.KeepThinkTags {
			return notMarker
		}
		return reasoning
	case t.name == "start_of_turn":
		return readRole(c)
	case t.name == "s" && !t.special: // in HTML it strikes text out
		if t.closing && !strings.Contains(s.precedingText(), "<s>") && c.AtLineEnd() {
			return endOfTurn
		}
		return notMarker
	case t.name == "end" && t.special && s.inReasoning:
		return endReasoning
	case t.endsTurn():
		return endOfTurn
	case t.name == "final", t.name == "bos", t.name == "pad", t.name == "end_function_call", t.isUnused():
		return token
	case t.wrapsCall() || t.startsResult() || t.name == "tool_response" || t.isFunction() && t.special:
		if s.quotesCalls || s.inReasoning {
			return notMarker
		}
		return token
	case !t.special, t.name == "args", t.isParameter(), s.quotesCalls:
		return notMarker
	}
	return specialMarkerFor(t, c)
}

func specialMarkerFor(t tag, c *texts.Cursor) marker {
	switch t.name {
	case "start_thinking", "begin_of_thought":
		return startReasoning
	case "end_thinking", "end_of_thought":
		return endReasoning
	case "channel":
		if t.closing {
			return endReasoning
		}
		if c.Take("final", "commentary") {
			c.Take(" <|constrain|>json", "<|constrain|>json")
			return endReasoning
		}
		c.Take("thought", "analysis")
		return startReasoning
	case "im_start", "start", "turn", "start_header_id", "header_start", "start_of_role":
		return readRole(c)
	case "user", "system", "observation":
		return otherSpeaker
	}
	return token
}

func readRole(c *texts.Cursor) marker {
	if c.Take("user", "system", "tool", "ipython") {
		return otherSpeaker
	}
	c.Take("assistant", "model")
	return token
}

// bareHarmony reads gpt-oss's channels from a server that has removed the tokens and left their
// words: "analysisThe user asks…assistantfinalFour."
func (s *Splitter) bareHarmony(c *texts.Cursor) marker {
	switch {
	case !s.Harmony:
	case s.inReasoning && (c.Take("assistantfinal") || c.HasPrefix("assistantcommentary to=")):
		return endReasoning
	case !s.inReasoning && !s.hasAnswer && c.Take("analysis") && unicode.IsUpper(c.Peek()):
		return startReasoning
	}
	return notMarker
}

// isMention reports whether the tag before the cursor is used as a word in a sentence.
func (s *Splitter) isMention(c *texts.Cursor) bool {
	defer func(at int) { c.At = at }(c.At)
	last, gap := s.pos.Last, c.Skip(" \t\r") != ""
	next := c.Peek()
	switch {
	case next < 0:
		return s.pos.AfterListMarker() || s.pos.NeedsObject()
	case next == '\n':
		c.Skip(space)
		return s.pos.AfterListMarker() || s.pos.NeedsObject() && c.Peek() != '<'
	case s.pos.AtSentenceStart():
		return gap && s.continuesSentence(c) || strings.ContainsRune(":：,，", next)
	case s.pos.Spaced:
		return s.pos.NeedsObject() || next != '<' && (gap || !isWord(next))
	case last >= utf8.RuneSelf && unicode.IsLetter(last): // a script without spaces
		return strings.ContainsRune("。，、", next) || c.HasPrefix("标", "標", "和", "与", "是", "作为", "表示", "来", "结", "之", "タグ", "と", "で", "を", "は")
	}
	return strings.ContainsRune(`"'(*“‘「`, last) && strings.ContainsRune(`"')*”’」`, next)
}

// continuesSentence reports whether the words at the cursor have the tag before them as their subject.
func (s *Splitter) continuesSentence(c *texts.Cursor) bool {
	if s.hasAnswer {
		return unicode.IsLower(c.Peek()) || c.HasPrefix("- ", "–", "—", "(", "=")
	}
	return c.HasPrefix("is ", "and ", "tag", "token", "block", "marks ", "means ", "opens ", "closes ", "starts ", "ends ")
}

// isMentionOfOpening is isMention for a tag that opens reasoning. It is more cautious, because wrongly obeying
// such a tag hides the rest of the reply.
func (s *Splitter) isMentionOfOpening(c *texts.Cursor) bool {
	defer func(at int) { c.At = at }(c.At)
	gap := c.Skip(" \t\r") != ""
	next := c.Peek()
	switch {
	case s.pos.AtSentenceStart():
		return gap && s.continuesSentence(c) || strings.ContainsRune(":：,，", next) || s.hasAnswer && c.HasPrefix("...", "…")
	case s.pos.AfterListMarker(), s.pos.NeedsObject(), !s.pos.Spaced && strings.ContainsRune(`"'(*“‘「`, s.pos.Last):
		return true
	case next == '\n':
		return false
	case gap, !isWord(next), s.pos.Last == ':':
		return true
	}
	// Reasoning that starts in mid-sentence must begin with a capital letter or be closed on the same line.
	c.Until("<\n")
	return !unicode.IsUpper(next) && !c.HasPrefix("</", "<channel|>", "<|")
}
