package browser_test

import (
	"context"
	"log"

	"github.com/pi-loop/pi-loop/workflow"
	"github.com/pi-loop/pi-loop/workflow/browser"
)

func ExampleOpen() {
	ctx := context.Background()
	session, err := browser.Open(ctx, browser.Options{Profile: "profiles/shop"})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	if err = session.Navigate(ctx, "http://localhost:3000"); err == nil {
		err = session.Click(ctx, workflow.Click{Text: "Sign in"})
	}
	if err != nil {
		log.Print(err)
	}
}
