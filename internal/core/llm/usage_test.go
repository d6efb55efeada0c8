package llm

import (
	"math"
	"testing"
)

func TestPriced(t *testing.T) {
	tiered := Price{Input: 2, Output: 12, CacheRead: 0.2, Tiers: []PriceTier{
		{Above: 500_000, Input: 8, Output: 20},
		{Above: 200_000, Input: 4, Output: 18, CacheRead: 0.4},
	}}
	short := Usage{Input: 200_000, Output: 1000}
	for name, c := range map[string]struct {
		usage    Usage
		price    Price
		cost     float64
		unpriced int
	}{
		"at the edge of a tier":    {short, tiered, 0.412, 0},
		"cached tokens count":      {Usage{Input: 1000, CacheRead: 200_000, Output: 1000}, tiered, 0.102, 0},
		"the highest tier reached": {Usage{Input: 1_000_000}, tiered, 8, 0},
		"free":                     {short, Price{}, 0, 0},
		"unknown":                  {short, Price{Unknown: true}, 0, 201_000},
		"reported":                 {short.WithReportedCost(0.07), tiered, 0.07, 0},
		"reported as zero":         {short.WithReportedCost(0), tiered, 0, 0},
		"reported, with no price":  {short.WithReportedCost(0), Price{Unknown: true}, 0, 0},
		"reported as negative":     {short.WithReportedCost(-1), tiered, 0.412, 0},
		"reported as NaN":          {short.WithReportedCost(math.NaN()), tiered, 0.412, 0},
	} {
		got := c.usage.Priced(c.price)
		if math.Abs(got.Cost.Total-c.cost) > 1e-9 || got.UnpricedTokens != c.unpriced || got.Total != c.usage.Prompt()+c.usage.Output {
			t.Errorf("%s: got %+v, want $%g and %d unpriced tokens", name, got, c.cost, c.unpriced)
		}
	}
}

func TestPlusKeepsWhereTheCostCameFrom(t *testing.T) {
	reported := Usage{Input: 10}.WithReportedCost(1).Priced(Price{})
	unpriced := Usage{Input: 7}.Priced(Price{Unknown: true})
	if sum := (Usage{}).Plus(reported).Plus(reported); !sum.CostReported || sum.Cost.Total != 2 {
		t.Errorf("two reported costs: %+v", sum)
	}
	if sum := reported.Plus(unpriced).Plus(unpriced); sum.CostReported || sum.UnpricedTokens != 14 {
		t.Errorf("a mixture: %+v", sum)
	}
}
