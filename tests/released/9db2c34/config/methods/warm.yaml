init: dt
