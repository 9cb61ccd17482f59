-- Text that a spreadsheet takes as text. The sequence counts the cells that are changed.
CASE
    WHEN NOT (ascii({text}) <= 32 OR ascii({text}) IN (43, 45, 61, 64)) THEN {text}
    WHEN NOT regexp_matches({text}, {formula}) OR regexp_full_match({text}, {number}) THEN {text}
    WHEN {text} IS NULL THEN NULL
    WHEN nextval({counter}) > 0 THEN '''' || {text}
END
