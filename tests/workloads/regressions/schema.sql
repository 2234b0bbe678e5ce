create table customers as select id, md5(id::text) as name from generate_series(1, 500) id;
create table orders as select id, id % 500 + 1 as customer, id % 97 * 1.5 as amount from generate_series(1, 1500) id;
create table items as select id, md5(id::text) as title, id % 20 as shelf from generate_series(1, 2200) id;
alter table customers add primary key (id);
create index orders_customer on orders (customer);
analyze;
create function request() returns numeric language plpgsql as $$ declare sum numeric := 0; who int; begin for i in 1..20 loop who := 1 + floor(random() * 500); sum := sum + (select sum(amount) from orders join customers on customers.id = customer where customers.id = who); end loop; return sum + (select count(*) from (select shelf, max(upper(title)) from items group by shelf order by 2) shelves); end $$;
