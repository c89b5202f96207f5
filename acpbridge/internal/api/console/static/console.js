// Starts what every page has.

import { watchControls } from "./controls.js";
import { watchDrafts } from "./drafts.js";
import { watchForms } from "./forms.js";
import { watchKeys } from "./keys.js";
import { stayCurrent } from "./live.js";
import { watchPlace } from "./place.js";
import { keepTimes } from "./times.js";

keepTimes();
watchDrafts();
watchPlace();
watchForms();
watchControls();
watchKeys();
stayCurrent();
