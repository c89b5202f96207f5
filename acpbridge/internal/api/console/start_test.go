package console

import "testing"

func TestACapIsReadAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]float64{
		"2": 2, "2.50": 2.5, "$ 2.5": 2.5, "2,50 $": 2.5, ".5": 0.5, "0.005": 0.005,
		"1,000": 0, "0": 0, "-1": 0, "NaN": 0, "1e3": 0, "two": 0, "$": 0, ".": 0,
	} {
		if got, err := dollarsIn(text); (err != nil) != (want == 0) || err == nil && *got != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}
