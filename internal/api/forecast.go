package api

import (
	"fmt"

	"chela/internal/engine/attempt"
)

// ForecastRequest names the session whose next message is priced; the main one if SessionKey is empty.
type ForecastRequest struct {
	SessionKey string `json:"sessionKey,omitempty"`
	// First asks for the price of a conversation's first message too, for which the tools have to be prepared.
	First bool `json:"first,omitempty"`
}

// Forecast is what the next message and the month are likely to cost.
type Forecast struct {
	// NextMessage is nil if the session has no conversation, or no model whose requests chela makes itself.
	NextMessage *attempt.Estimate `json:"nextMessage,omitempty"`
	Month       MonthForecast     `json:"month"`
}

// MonthForecast is the bill of the calendar month, in US dollars.
type MonthForecast struct {
	Name  string  `json:"name"` // such as 2030-01
	Spent float64 `json:"spent"`
	// Likely is nil if there are too few days to go by, or no prices.
	Likely *float64 `json:"likely"`
	PerDay float64  `json:"perDay"`
	Days   int      `json:"days"` // how many whole days PerDay is the mean of
	// UnpricedTokens counts the tokens of the month and of those days that the figures leave out.
	UnpricedTokens int    `json:"unpricedTokens,omitempty"`
	Method         string `json:"method"` // how Likely was worked out, or why it was not, for people
}

// String returns the forecast as lines for people.
func (f Forecast) String() string {
	month := "This month: " + Dollars(f.Month.Spent) + " so far"
	if f.Month.Likely != nil {
		month += ", likely " + Dollars(*f.Month.Likely) + " in all"
	} else if f.Month.Spent == 0 && f.Month.UnpricedTokens > 0 {
		month = "This month: unknown"
	}
	if month += ". " + f.Month.Method; f.NextMessage == nil {
		return month
	}
	return nextMessageText(*f.NextMessage) + "\n" + month
}

func nextMessageText(e attempt.Estimate) string {
	amount := func(c attempt.RequestCost) string {
		switch {
		case e.Unpriced:
			return fmt.Sprintf("%d tokens", c.Tokens)
		case c.Unpriced && c.Cost == 0:
			return "an unknown price"
		case c.Unpriced:
			return "over " + Dollars(c.Cost)
		}
		return Dollars(c.Cost)
	}
	cold := amount(e.Cold)
	text := "about " + cold
	switch {
	case !e.WarmUntil.IsZero():
		text = fmt.Sprintf("about %s while the cache is warm (until %s), and %s once it is cold", amount(*e.Warm), e.WarmUntil.Format("15:04 MST"), cold)
	case e.Warm != nil:
		text = fmt.Sprintf("about %s with a warm cache, but it is cold now, so %s", amount(*e.Warm), cold)
	}
	if e.Summary != nil {
		text += ", with " + amount(*e.Summary) + " of that for a summary"
	}
	if text = "Next message: " + text + ". Tool calls add to that."; e.Unpriced {
		text += " No price is known for " + e.Model + "."
	}
	return text
}

// Dollars formats an amount with the digits that its size needs.
func Dollars(usd float64) string {
	if usd > 0 && usd < 0.1 {
		return fmt.Sprintf("$%.4f", max(usd, 0.0001))
	}
	return fmt.Sprintf("$%.2f", usd)
}
