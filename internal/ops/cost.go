package ops

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pi-loop/pi-loop/internal/ledger"
	"github.com/pi-loop/pi-loop/internal/text"
	"github.com/pi-loop/pi-loop/loop"
	"github.com/pi-loop/pi-loop/settings"
	"github.com/pi-loop/pi-loop/triggers"
)

const (
	oneDay       = 24 * time.Hour
	daysPerMonth = 30
)

// A CostReport is what the project's loops have spent, deleted ones too.
type CostReport struct {
	// Since is the first local day that is counted.
	Since string       `json:"since"`
	Total ledger.Spend `json:"total"`
	// ForecastUSD is the known cost of the next 30 days, if the active loops go on as they have, within their limits.
	ForecastUSD float64    `json:"forecastUsd"`
	Loops       []LoopCost `json:"loops"`
	Days        []DayCost  `json:"days"`
}

// A LoopCost is one loop's part of a report.
type LoopCost struct {
	ledger.Entry
	ForecastUSD float64 `json:"forecastUsd"`
}

// A DayCost is one day's part of a report.
type DayCost struct {
	Date string `json:"date"`
	ledger.Spend
	Loops []ledger.Entry `json:"loops"`
}

// Cost reports on the local days that the period touches. period is a duration; empty means 7 days.
func (s *Service) Cost(period string) (CostReport, error) {
	span, err := triggers.ParseDuration(cmp.Or(period, "7d"))
	if err != nil {
		return CostReport{}, InputError{Err: fmt.Errorf("--since: %w", err)}
	}
	views, err := s.List()
	if err != nil {
		return CostReport{}, err
	}
	now := s.Now()
	report := CostReport{Since: ledger.Date(now.Add(-span)), Loops: []LoopCost{}, Days: []DayCost{}}
	byLoop := ledger.Day{}
	for _, date := range s.Ledger.Dates(report.Since) {
		day, err := s.Ledger.On(date)
		if err != nil {
			return report, err
		}
		cost := DayCost{Date: date, Spend: day.Total()}
		for _, key := range inOrder(day) {
			entry := day[key]
			cost.Loops, entry.Spend = append(cost.Loops, entry), entry.Plus(byLoop[key].Spend)
			byLoop[key] = entry
		}
		report.Days = append(report.Days, cost)
	}
	report.Total = byLoop.Total()
	start, _ := time.ParseInLocation(time.DateOnly, report.Since, time.Local)
	for _, key := range inOrder(byLoop) {
		cost := LoopCost{Entry: byLoop[key]}
		if i := slices.IndexFunc(views, func(v View) bool { return v.Key() == key }); i >= 0 {
			cost.ForecastUSD = forecast(views[i], cost.Spend, start)
		}
		report.Loops, report.ForecastUSD = append(report.Loops, cost), report.ForecastUSD+cost.ForecastUSD
	}
	// Under the project's limit, each loop gets its share of what there is.
	config, _ := settings.Load(s.Dir)
	if most := config.DailyCostUSD * daysPerMonth; most > 0 && report.ForecastUSD > most {
		for i := range report.Loops {
			report.Loops[i].ForecastUSD *= most / report.ForecastUSD
		}
		report.ForecastUSD = most
	}
	return report, nil
}

func inOrder(day ledger.Day) []string {
	return slices.SortedFunc(maps.Keys(day), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
}

// forecast multiplies a schedule's slots by the average cost of a pass, skipped ones included. A loop without a
// schedule goes on at the rate that has been seen. An expiry is ignored, since renewing is the likely answer to it.
func forecast(v View, seen ledger.Spend, since time.Time) float64 {
	if v.Status != loop.Active || !v.Recurring || seen.Runs == 0 {
		return 0
	}
	watched := min(v.At.Sub(since), v.At.Sub(v.CreatedAt.Time()))
	daily := seen.KnownUSD / max(watched.Hours()/24, 1)
	daily = max(daily, slotsPerDay(v.Trigger, v.At)*seen.KnownUSD/float64(seen.Runs+seen.Saved))
	perRun, usd := seen.KnownUSD/float64(seen.Runs), daily*daysPerMonth
	for _, bound := range []struct {
		set bool
		usd float64
	}{
		{v.DailyCostUSD > 0, v.DailyCostUSD * daysPerMonth},
		{v.TotalCostUSD > 0, v.TotalCostUSD - v.CumulativeCostUSD},
		{v.MaxFires > 0, float64(v.MaxFires-v.FireCount) * perRun},
		{v.SubAgent.MaxIterations > 0, float64(v.SubAgent.MaxIterations-v.RunCount) * perRun},
	} {
		if bound.set {
			usd = min(usd, max(bound.usd, 0))
		}
	}
	return usd
}

// slotsPerDay is a recurring schedule's average, or zero. A cron is counted over four weeks, or over a year if it is
// rare, in UTC so that daylight saving does not blur a whole number.
func slotsPerDay(t loop.Trigger, now time.Time) float64 {
	if every, err := triggers.ParseDuration(cmp.Or(t.Schedule, t.Cron)); err == nil {
		return float64(oneDay) / float64(every)
	}
	t.TZ = "UTC"
	c, err := triggers.Compile(t)
	if err != nil || t.Type == loop.Once {
		return 0
	}
	if _, n := c.Schedule.Between(now, now.Add(28*oneDay)); n >= 28 {
		return float64(n) / 28
	}
	_, n := c.Schedule.Between(now, now.Add(364*oneDay))
	return float64(n) / 364
}

func (r CostReport) String() string { return r.Table(math.MaxInt) }

// Table cuts the rows to width columns, since a table that wraps cannot be read.
func (r CostReport) Table(width int) string {
	if len(r.Loops) == 0 {
		return "No loop has called a model since " + r.Since + "."
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(name string, s ledger.Spend, more string) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\n", text.Line(name), s.Runs, s.Saved, text.Thousands(s.Tokens), text.Cost(s.KnownUSD, s.Partial()), more)
	}
	fmt.Fprint(table, "\truns\tsaved\ttokens\tcost\tmonth\n")
	for _, l := range r.Loops {
		row("#"+l.LoopID, l.Spend, text.Cost(l.ForecastUSD, l.Partial())+"\t"+text.Brief(l.Title, 40))
	}
	for _, d := range r.Days {
		row(d.Date, d.Spend, "")
	}
	_ = table.Flush() // a Builder takes everything
	var rows string
	for line := range strings.Lines(out.String()) {
		rows += text.Fit(strings.TrimRight(line, " \n"), width) + "\n"
	}
	return rows + fmt.Sprintf("Since %s: %s in %s. Gates saved %s. Forecast: %s a month.", r.Since,
		text.Cost(r.Total.KnownUSD, r.Total.Partial()), text.Count(r.Total.Runs, "run"), text.Count(r.Total.Saved, "model call"),
		text.Cost(r.ForecastUSD, r.Total.Partial()))
}

// SpentToday is the project's known spend, in dollars.
func (s *Service) SpentToday() float64 {
	day, _ := s.Ledger.On(ledger.Date(s.Now())) // Cost says what is wrong
	return day.Total().KnownUSD
}
