package cluster

import (
	"testing"
	"time"
)

func TestLocalZoneIsNamedOnlyIfItKeepsTheSameTime(t *testing.T) {
	defer func(before *time.Location) { time.Local = before }(time.Local)
	time.Local, _ = time.LoadLocation("Australia/Lord_Howe")
	for _, variable := range []string{"Australia/Lord_Howe", ":Australia/Lord_Howe", "/usr/share/zoneinfo/Australia/Lord_Howe"} {
		t.Setenv("TZ", variable)
		if name, err := localZone("UTC"); name != "Australia/Lord_Howe" {
			t.Errorf("%s: got %q, %v", variable, name, err)
		}
	}
	time.Local = time.FixedZone("odd", 17*60)
	t.Setenv("TZ", "ODD-0:17")
	if name, err := localZone(""); err == nil {
		t.Errorf("a zone with no name is %q", name)
	}
	if name, _ := localZone("Europe/Oslo"); name != "Europe/Oslo" {
		t.Errorf("with the loop's own zone, it is %q", name)
	}
}
