-- Names that clients cast to. object_id_types.cpp has the types that need casts of their own.

CREATE TYPE name AS VARCHAR;
CREATE TYPE xid AS BIGINT;
CREATE TYPE int2vector AS SMALLINT[];
CREATE TYPE aclitem AS VARCHAR;
CREATE TYPE inet AS VARCHAR;
CREATE TYPE pg_lsn AS VARCHAR;
-- Only empty tables refer to what these would name.
CREATE TYPE regprocedure AS regproc;
CREATE TYPE regoper AS pg_oid;
CREATE TYPE regoperator AS pg_oid;
CREATE TYPE regconfig AS pg_oid;
CREATE TYPE regdictionary AS pg_oid;
CREATE TYPE regcollation AS pg_oid;
