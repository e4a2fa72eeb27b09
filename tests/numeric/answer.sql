-- The server's answer to a case, in the form that ours.rs gives ours.

CREATE FUNCTION show(value numeric) RETURNS text LANGUAGE sql
RETURN coalesce(value::text || ' ' || encode(numeric_send(value), 'hex'), 'NULL');

CREATE FUNCTION answer(operation text, operands text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    a numeric;
    b numeric;
    typmod int;
BEGIN
    CASE operation
    WHEN 'from_float4' THEN RETURN show(operands[1]::float4::numeric);
    WHEN 'from_float8' THEN RETURN show(operands[1]::float8::numeric);
    WHEN 'typmod' THEN
        typmod := numerictypmodin(operands[2:3]::cstring[]);
        RETURN typmod || ' ' || show(pg_catalog.numeric(operands[1]::numeric, typmod));
    WHEN 'sum', 'avg', 'var_samp', 'var_pop', 'stddev_samp', 'stddev_pop' THEN
        EXECUTE format('SELECT %I(x) FROM unnest($1) x', operation) INTO a USING operands::numeric[];
        RETURN show(a);
    ELSE
        a := operands[1]::numeric;
        b := operands[2]::numeric;
    END CASE;

    RETURN CASE operation
    WHEN 'float4' THEN encode(float4send(a::float4), 'hex')
    WHEN 'float8' THEN encode(float8send(a::float8), 'hex')
    ELSE show(CASE operation
        WHEN 'parse' THEN a
        WHEN 'add' THEN a + b
        WHEN 'sub' THEN a - b
        WHEN 'mul' THEN a * b
        WHEN 'div' THEN a / b
        WHEN 'mod' THEN a % b
        WHEN 'divtrunc' THEN div(a, b)
        WHEN 'sqrt' THEN sqrt(a)
        WHEN 'cmp' THEN numeric_cmp(a, b)
        WHEN 'neg' THEN -a
        WHEN 'abs' THEN abs(a)
        WHEN 'sign' THEN sign(a)
        WHEN 'ceil' THEN ceil(a)
        WHEN 'floor' THEN floor(a)
        WHEN 'trim_scale' THEN trim_scale(a)
        WHEN 'round' THEN round(a, b::int)
        WHEN 'trunc' THEN trunc(a, b::int)
        WHEN 'exp' THEN exp(a)
        WHEN 'ln' THEN ln(a)
        WHEN 'log10' THEN log10(a)
        WHEN 'log' THEN log(a, b)
        WHEN 'pow' THEN power(a, b)
        WHEN 'gcd' THEN gcd(a, b)
        WHEN 'lcm' THEN lcm(a, b)
        WHEN 'factorial' THEN factorial(a::int8)
        WHEN 'width_bucket' THEN width_bucket(a, b, operands[3]::numeric, operands[4]::int)
        WHEN 'min_scale' THEN min_scale(a)
        WHEN 'int2' THEN a::int2
        WHEN 'int4' THEN a::int4
        WHEN 'int8' THEN a::int8
        END)
    END;
EXCEPTION WHEN OTHERS THEN
    RETURN 'ERROR ' || SQLSTATE;
END $$;
