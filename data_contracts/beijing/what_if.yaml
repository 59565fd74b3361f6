# One real day, had its mean been 35 °C. Needs --generator cts.
name: what-if
edit:
  from: {station: Dongsi}
  dates: "2015-07-13"
  set: {TEMP: 35}
