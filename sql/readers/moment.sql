-- A day with its time and zone, either of which may be empty. 12 AM is midnight, and 1 PM is 13:00.
TRY_CAST({day} || ' ' || coalesce(nullif({clock}, ''), '0:00') || regexp_replace({zone}, 'GMT|UTC', 'Z') AS {type})
+ to_hours(CASE upper({half})
    WHEN 'AM' THEN CASE WHEN {clock} LIKE '12:%' THEN -12 ELSE 0 END
    WHEN 'PM' THEN CASE WHEN TRY_CAST(split_part({clock}, ':', 1) AS INTEGER) < 12 THEN 12 ELSE 0 END
    ELSE 0
END)
